from headrace_camel import connector

connector.serve()
