"""The messages that hosts and plugins exchange. Only this package knows how records are encoded."""
