---
lab_nodes: [{name: gpu-1}]
run: [ansible-playbook, --inventory=nodes.yml, '--extra-vars={gpu_proxy: {http: "http://other.example.com:3128"}}']
