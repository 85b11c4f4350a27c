---
ansible_python_interpreter: /opt/tools/bin/python
