from headrace_mail import connector

connector.serve()
