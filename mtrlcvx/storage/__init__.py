"""Model files and knowledge files, and writing any file safely."""
