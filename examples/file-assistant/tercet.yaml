name: file-assistant
listen: 127.0.0.1:8080
modules: [./src/files.module.ts, ./src/clock.ts]

# The whitelist: a tool that is not named here does not exist for any caller.
# `tercet dev` makes a key in the group `developers`, and `local` is the caller of `tercet stdio`.
expose:
  - tools: [list_directory, preview_file, search_text, find_duplicates, current_time]
    to: [group:developers, local]
    advertise: true
