"""A task written for `django.tasks`, which Django has from version 6 on."""

import time

from django.tasks import task


@task(queue_name="mail")
def tell_of_restock(product_id: int) -> dict[str, int]:
    """Mail the customers who are waiting for a product."""
    time.sleep(0.2)
    return {"told": product_id % 7}
