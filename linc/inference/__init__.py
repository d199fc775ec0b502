"""From text to decisions with NumPy alone. The service and an exported student both run this."""
