"""Members share their own facts and skills with the household or a room, and withdraw them."""
