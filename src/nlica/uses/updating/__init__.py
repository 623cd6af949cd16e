"""How each sensor has changed since the fit, told apart from where the sources now are."""
