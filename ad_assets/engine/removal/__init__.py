"""The only code that deletes figures. Each step can be run again, so a killed command is finished by repeating it."""
