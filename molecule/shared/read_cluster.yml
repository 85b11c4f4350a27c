---
- name: Read the ClusterPolicy, the nodes, the DaemonSets and the Helm revisions
  ansible.builtin.command: kubectl get clusterpolicies,nodes,daemonsets,secrets --all-namespaces --output json
  delegate_to: localhost
  run_once: true
  changed_when: false
  register: listing

- name: Sort them out
  ansible.builtin.set_fact:
    policy: "{{ (objects | selectattr('kind', 'eq', 'ClusterPolicy') | first).spec }}"
    node: "{{ objects | selectattr('kind', 'eq', 'Node') | selectattr('metadata.name', 'eq', inventory_hostname) | first }}"
    daemonsets: "{{ objects | selectattr('kind', 'eq', 'DaemonSet') | map(attribute='metadata.name') }}"
    revisions: "{{ objects | map(attribute='metadata.name') | select('match', 'sh.helm.release') }}"
  vars:
    objects: "{{ (listing.stdout | from_json)['items'] }}"

- name: Every GPU is allocatable, after one revision of one release for each set of values
  ansible.builtin.assert:
    that:
      - node.status.allocatable['nvidia.com/gpu'] == '2'
      - revisions | map('regex_replace', '[0-9]+$', '') == ['sh.helm.release.v1.gpu-operator.v'] * lab_revisions | default(1)
