from headrace_odata import connector

connector.serve()
