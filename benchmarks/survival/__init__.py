"""The accuracy benchmark for censored times to an event."""
