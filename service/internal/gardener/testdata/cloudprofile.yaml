apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata: {name: azure}
spec:
  type: azure
  kubernetes:
    versions: [{version: 1.33.2}]
  regions:
    - {name: westeurope, zones: [{name: "1"}, {name: "2"}]}
  volumeTypes:
    - {name: StandardSSD_LRS, class: standard, usable: true}
  machineTypes:
    - {name: Standard_D8s_v5, cpu: "8", gpu: "0", memory: 32Gi, usable: true, architecture: amd64}
    - {name: Standard_A1_v2, cpu: "1", gpu: "0", memory: 2Gi, usable: false, architecture: amd64}
    - {name: Standard_D2ps_v5, cpu: "2", gpu: "0", memory: 8Gi, usable: true, architecture: arm64}
    - {name: Standard_D2s_v5, cpu: "2", gpu: "0", memory: 8Gi, usable: true, architecture: amd64}
  machineImages:
    - name: gardenlinux
      updateStrategy: minor
      versions:
        - {version: 1877.9.0, architectures: [amd64], cri: [{name: containerd}]}
        - {version: 1877.10.0, architectures: [amd64], cri: [{name: containerd}], expirationDate: "2030-06-30T23:59:59Z"}
    - name: ubuntu
      updateStrategy: major
      versions:
        - {version: 22.4.0, architectures: [amd64], cri: [{name: containerd}]}
  providerConfig:
    apiVersion: azure.provider.extensions.gardener.cloud/v1alpha1
    kind: CloudProfileConfig
    countFaultDomains: [{region: westeurope, count: 3}]
    countUpdateDomains: [{region: westeurope, count: 5}]
    machineTypes: [{name: Standard_D8s_v5, acceleratedNetworking: true}]
    machineImages:
      # The extension matches these names whatever their case.
      - name: GardenLinux
        versions:
          - {version: 1877.9.0, architecture: amd64, acceleratedNetworking: true, communityGalleryImageID: /CommunityGalleries/example/Images/linux/Versions/1877.9.0}
          - {version: 1877.10.0, acceleratedNetworking: true, communityGalleryImageID: /CommunityGalleries/example/Images/linux/Versions/1877.10.0}
      - name: ubuntu
        versions:
          - {version: 22.4.0, urn: "example:ubuntu:server:22.4.0"}
