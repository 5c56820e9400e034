"""Readers for the files that sites save. They keep four rules.

1. Everything is accounted for: used, named in the account with its reason, or refused.
2. There is one route: files -> sheets -> header -> cells and times -> table -> log or rings.
3. The machine's physics decides what is a reading.
4. An error says what to do, and following it works.
"""
