---
ansible_become: true
