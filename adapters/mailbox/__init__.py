"""IMAP and SMTP, for the e-mail channel and for people's own mailboxes."""
