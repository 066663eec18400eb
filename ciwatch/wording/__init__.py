"""What the screen and the reports share: layout, glyphs and wording."""
