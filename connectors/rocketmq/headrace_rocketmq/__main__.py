from headrace_rocketmq import connector

connector.serve()
