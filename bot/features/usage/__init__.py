"""What has been spent on models, and the caps."""
