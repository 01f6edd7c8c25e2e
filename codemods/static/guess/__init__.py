"""What is guessed about code that is out of sight, and how a finding says so."""
