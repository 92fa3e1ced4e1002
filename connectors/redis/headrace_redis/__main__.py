from headrace_redis import connector

connector.serve()
