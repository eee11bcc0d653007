"""An assessment becomes HTML."""
