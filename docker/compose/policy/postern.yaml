network:
  allow_domains:
    - pypi.org
    - "*.pythonhosted.org"
