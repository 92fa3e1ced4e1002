"""What the Kafka connector shares with the host, which has Spark read topics in its place.

Only `client` imports the driver.
"""
