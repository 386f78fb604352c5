"""kMTRL on the factors of Ω, by the method of Burer and Monteiro."""
