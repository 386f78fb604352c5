"""What is refused before any route runs, and the choice of route."""
