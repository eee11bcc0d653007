"""Before the first night: propose a config from the data, and find what is wrong with one."""
