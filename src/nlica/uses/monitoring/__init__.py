"""A log, judged as it comes: each row by itself and by those before it."""
