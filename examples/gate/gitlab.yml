# Add this to .gitlab-ci.yml, and set TENSORGUARD_URL to the git URL of your copy of TensorGuard.
tensorguard:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  cache:
    key: tensorguard-v0.1.0
    paths: [.tensorguard]
    when: always
  script:
    - test -x .tensorguard/bin/tensorguard || cargo install --locked --no-default-features --git "$TENSORGUARD_URL" --tag v0.1.0 --root .tensorguard
    - .tensorguard/bin/tensorguard scan --ci --no-precedents --output gitlab=code-quality.json --output html=tensorguard.html
  artifacts:
    when: always
    paths: [tensorguard.html]
    reports:
      codequality: code-quality.json
# GitLab shows how a request's report differs from the target branch's, and shows nothing if that has none. The report
# above holds only what is new, so the one to compare it with is empty.
tensorguard-base:
  image: rust:1.95
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_STRATEGY: none
  script:
    - echo '[]' >code-quality.json
  artifacts:
    expire_in: never
    reports:
      codequality: code-quality.json
