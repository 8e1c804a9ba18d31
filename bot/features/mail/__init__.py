"""A person's own mailbox, by IMAP and SMTP: searching, reading, drafts, sending and watching."""
