from headrace_keycloak import connector

connector.serve()
