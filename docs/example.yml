# Edit this file and save it: the containers follow. Some things to try:
#   change memory to 128m, add a session to keepWarm or take one away, set scope to agent, misspell a key.
agents:
  defaults:
    sandbox:
      mode: all
      scope: session
      docker:
        image: clawherd-demo:latest
        containerPrefix: clawherd-demo-
        memory: 64m
        setupCommand: echo ready >/tmp/setup
  entries:
    main:
      default: true
    work:
      sandbox:
        workspaceAccess: rw

clawherd:
  keepWarm:
    - agent:main:main
    - agent:main:telegram:group:42
    - agent:work:main
