"""The checks of the hardware kit, and what runs them. It needs only the standard library."""
