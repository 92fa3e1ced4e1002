from headrace_mongo import connector

connector.serve()
