---
lab_nodes: [{name: gpu-1}, {name: gpu-2, driver: true}, {name: gpu-3}]
run: [ansible-playbook, --inventory=nodes.yml, '--extra-vars={gpu_proxy: {http: "http://192.0.2.2:3128"}}']
