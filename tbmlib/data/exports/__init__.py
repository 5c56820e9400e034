"""Readers for the files that sites save. They keep five rules.

1. Everything is accounted for: used, named in the account with its reason, or refused.
2. There is one route: files -> sheets -> header -> cells and times -> table -> log or rings.
3. Nothing is repaired that could be right as it is. What is in doubt is refused.
4. The machine decides what is a reading (`physics`), and what is a drive (`plausibility`).
5. An error says what to do, and following it works.
"""
