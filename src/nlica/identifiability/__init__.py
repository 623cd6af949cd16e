"""The conditions of the theorems, decided for a support or measured on a map."""
