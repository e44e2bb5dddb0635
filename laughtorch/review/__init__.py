"""The page on which a person checks each laugh, and the local server that saves the decisions."""
