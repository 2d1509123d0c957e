network:
  allow_domains: [pypi.org, files.pythonhosted.org]
