- id: runsheets
  name: runsheets
  description: Check and lint the runbooks that hold, include or name a changed file.
  entry: runsheets --check --changed
  # A commit should not fail because of the date, or of what this machine has installed.
  args: [--strict, "--ignore=missing-program,missing-path,review-overdue"]
  language: python
  require_serial: true
