# Which agent and skill drive each stage, and whether its brief names the runbooks that fit the task.
# A stages.yaml in the owner's bundle overrides any of these values. The stages themselves are fixed.
SPEC: { agent: spec-architect, skill: stage-spec, runbooks: true }
CLARIFY: { agent: spec-architect, skill: stage-clarify }
PLAN: { agent: architect, skill: stage-plan, runbooks: true }
TASKS: { agent: architect, skill: stage-tasks }
BUILD: { agent: implementer, skill: stage-build }
TEST: { agent: tester, skill: stage-test }
SECURITY: { agent: security, skill: stage-security }
QUALITY: { agent: clean-code, skill: stage-quality }
REVIEW: { agent: critic, skill: stage-review }
DELIVER: { agent: release, skill: stage-deliver }
