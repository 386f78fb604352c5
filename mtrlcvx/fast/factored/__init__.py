"""The engine for kMTRL, which works on factors of Ω."""
