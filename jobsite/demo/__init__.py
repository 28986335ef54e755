"""The shop that `jobsite up --demo` shows: real tasks, live traffic and a week of history."""
