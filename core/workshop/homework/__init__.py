"""Homework: a class's assignments, its learners' submissions, their grades, and past classes.

It is stored under `homework/` in the data directory, outside the room's database and the visitors'
directories, so expiry, quotas and clearing the room do not affect it.
"""
