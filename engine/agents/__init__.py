"""The contract with coding agents, and the default agent."""
