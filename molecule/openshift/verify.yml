---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: The host was given no proxy
      ansible.builtin.stat:
        path: /etc/gpuops-bringup
      register: ours
      failed_when: ours.stat.exists

    - name: There is no Helm release, and none of our Secrets
      ansible.builtin.command: kubectl get secrets --all-namespaces --output=name
      delegate_to: localhost
      register: secrets
      changed_when: false
      failed_when: secrets.rc != 0 or secrets.stdout != ''

    - name: Go back to v1.8.1
      ansible.builtin.command:
        argv:
          - kubectl
          - patch
          - subscription/gpu-operator-certified
          - --namespace=nvidia-gpu-operator
          - --type=merge
          - '--patch={"status": {"installedCSV": "gpu-operator-certified.v1.8.1"}}'
      delegate_to: localhost
      changed_when: true

    - name: The diagnosis names it
      ansible.builtin.command:
        argv: "{{ run + ['gpuops.bringup.diagnose'] }}"
      delegate_to: localhost
      register: diagnosis
      changed_when: false
      failed_when: diagnosis.rc != 2 or '(operator-proxy-loop)' not in diagnosis.stdout
