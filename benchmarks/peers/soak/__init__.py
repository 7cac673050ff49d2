"""Many calls under faults and damage: every value is checked, and memory and connections are watched."""
