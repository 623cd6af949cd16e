"""Reading tables and writing results. Private: reached through the command line."""
