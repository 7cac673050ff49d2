"""From a prompt to a value that satisfies the contract, or to an error that names the cause."""
