- id: gradmend
  name: gradmend check
  description: Report autograd graph bugs in PyTorch code. Executes nothing, and needs no torch.
  entry: gradmend check --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: gradmend-fix
  name: gradmend fix
  description: Write the repairs that verify. Needs a Python with torch; name it with --python.
  entry: gradmend fix --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
