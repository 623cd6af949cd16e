"""Möbius maps, and their fit."""
