"""The members' web app: signing in, its frame and its chat. Other features add their own pages to it."""
