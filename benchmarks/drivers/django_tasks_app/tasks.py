from django.tasks import task


@task
def noop(text: str) -> int:
    return len(text)
