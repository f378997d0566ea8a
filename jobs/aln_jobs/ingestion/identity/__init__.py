"""Maps aliases and e-mail addresses to user ids."""
