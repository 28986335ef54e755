"""The shop's notifications and reports. They go to functions, so nothing leaves this machine."""

import logging

from queues import Notice, ReportFile, notify, report

logger = logging.getLogger("shop")


def page_whoever_is_on_call(notice: Notice) -> None:
    logger.info("Paged: %s", notice.subject)


def tell_the_accountant(notice: Notice) -> None:
    logger.info("Told: %s", notice.subject)


def file_in_the_books(file: ReportFile) -> None:
    logger.info("Filed %s", file.filename)


notify("Any failure", page_whoever_is_on_call)
notify("Finished exports", tell_the_accountant, on="success", queues="exports", window=0)
report(
    "Charges",
    filter="task:charge",
    columns={
        "Customer": "/arguments/customer_id",
        "Cents": "/arguments/cents",
        "Card": "/arguments/card_token",
        "Finished": "/finished_at",
        "Outcome": "/outcome",
        "Job": "/url",
    },
    kind_texts={"card-declined": "The bank declined the card"},
    cron="*/2 * * * *",
    to=file_in_the_books,
)
