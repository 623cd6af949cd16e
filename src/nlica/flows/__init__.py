"""Coupling flows, and their training by penalised likelihood."""
