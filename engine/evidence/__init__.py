"""What nodes rest on, and whether it still holds."""
